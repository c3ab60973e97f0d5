"""``prof-hm status``."""

import click

from prof_hm.cli._base import define, ours


@define("status", "campaign")
@click.argument("directory", default="campaign")
@ours("--json as_json", bool, "Print JSON instead of a table.")
def command(directory: str, as_json: bool) -> None:
    """Show a campaign's jobs, volume or fit, and advice, wave by wave."""
    from prof_hm.campaign.status import campaign_status
    from prof_hm.cli._campaigns import show_failures, show_status
    from prof_hm.cli._summaries import show_outdated
    from prof_hm.formats.records import format_json

    status = campaign_status(directory)
    if as_json:
        click.echo(format_json(status), nl=False)
        return
    for wave in status["waves"]:
        show_failures(wave)
    show_status(status)
    show_outdated(status["outdated"], directory)

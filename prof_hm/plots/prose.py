"""Sentences as HTML, with histograms linked and each term explained where it first occurs."""

import re
from collections.abc import Iterable, Mapping

from markupsafe import Markup, escape

from prof_hm.plots.labels import Label, Pieces

TERMS = {
    "box": "the ranges that the generator's runs span",
    "wave": "a wave is one round of generator runs",
    "mode": "a mode is one connected part of the region",
    "discrepancy": "how far the generator itself may be from nature",
    "emulator": "the generator's fast stand-in",
}


class Prose:
    """Writes one page's text, in the order in which it is read. All of that text stays text.

    ``labels`` are those of the histograms that have a figure, and ``unplotted`` those of others.
    ``names`` are the user's other words, such as the parameters, in which no term is looked for.
    """

    def __init__(
        self, labels: Mapping[str, Label], names: Iterable[str], unplotted: Mapping[str, Label]
    ) -> None:
        self.labels, self._unexplained = {**unplotted, **labels}, dict(TERMS)
        self.anchors = {path: f"h{number}" for number, path in enumerate(labels)}
        path = rf"(?P<path>{_any_of(self.labels)})(?P<bins>#\d+(?:, #\d+)*)?(?![\w/\[-])"
        name = rf"(?<!\w)(?:{_any_of(set(names) - {*TERMS, 'chi2'})})(?!\w)"
        term = rf"(?<![-.\w/])(?:(?P<chi2>chi2)|(?i:(?P<term>{'|'.join(TERMS)})s?))(?![-\w/]|\.\w)"
        self._in_lists, self._in_sentences = re.compile(path), re.compile(f"{path}|{name}|{term}")

    def sentence(self, text: str) -> Markup:
        """Return a sentence of ours, with its histograms linked and any new term explained."""
        return self._written(self._in_sentences, text)

    def linked(self, text: object) -> Markup:
        """Return any text, with its histograms linked."""
        return self._written(self._in_lists, str(text))

    def name(self, path: str) -> Markup:
        """Return a histogram's name, with its subscripts and superscripts."""
        return _html(self.labels[path].pieces)

    def _written(self, pattern: re.Pattern[str], text: str) -> Markup:
        parts, end = [], 0
        for found in pattern.finditer(text):
            parts += [text[end : found.start()], self._word(found)]
            end = found.end()
        return Markup().join([*parts, text[end:]])

    def _word(self, found: re.Match[str]) -> str:
        word, kind = found[0], found.groupdict()
        if path := kind["path"]:
            label = self.labels[path]
            # The path follows in any case.
            title = _html(label.pieces[:-1] if path in label.name else label.pieces)
            named = Markup("{}<code>{}</code>").format(title and title + " ", word)
            anchor = self.anchors.get(path)
            return Markup('<a href="#{}">{}</a>').format(anchor, named) if anchor else named
        if kind["chi2"]:
            return "χ²"
        if found.string.startswith("'s", found.end()):  # nothing can go between the two
            return word
        if meaning := self._unexplained.pop((kind["term"] or "").lower(), ""):
            return Markup('<dfn>{}</dfn> <span class="meaning">({})</span>').format(word, meaning)
        return escape(word)


def _html(pieces: Pieces) -> Markup:
    tagged = Markup("<{0}>{1}</{0}>")
    return Markup().join(tagged.format(tag, text) if tag else text for tag, text in pieces)


def _any_of(words: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(words, key=len, reverse=True))) or "(?!)"

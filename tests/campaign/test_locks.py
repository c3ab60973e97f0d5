import errno
import fcntl
import os
import socket
import subprocess
from pathlib import Path

import pytest
from campaigns import config, run

import prof_hm
from prof_hm.campaign.locks import sole_driver


@pytest.fixture(params=[errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def no_locks(request, monkeypatch):
    def refuse(*_):
        raise OSError(request.param, os.strerror(request.param))

    monkeypatch.setattr(fcntl, "lockf", refuse)


def test_a_second_driver_is_refused_without_locks(no_locks):
    with sole_driver(Path()), pytest.raises(prof_hm.InputError, match=f"process {os.getpid()}"):
        sole_driver(Path()).__enter__()
    Path(".driver").symlink_to("another-node:1")
    with pytest.raises(prof_hm.InputError, match=r"on another-node.*delete \.driver"):
        sole_driver(Path()).__enter__()


@pytest.mark.parametrize("no_locks", [errno.ENOSYS], indirect=True)
def test_a_campaign_takes_over_from_a_killed_driver_without_locks(no_locks):
    with subprocess.Popen(["true"]) as ended:
        Path("out").mkdir()
        Path("out/.driver").symlink_to(f"{socket.gethostname()}:{ended.pid}")
    assert prof_hm.campaign_status(run(config(waves="runs = 4\nmost = 1")))["finished"]
    assert not Path("out/.driver").is_symlink()

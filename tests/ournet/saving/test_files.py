import os
import stat

import pytest

from ournet.saving.files import atomic_write

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("permissions", [0o600, 0o640, 0o664, 0o400])
def test_a_file_keeps_its_permissions_and_is_private_until_then(tmp_path, permissions):
    path = tmp_path / "file"
    path.touch()
    path.chmod(permissions)
    os.utime(path, (0, 0))
    with atomic_write(path) as temporary:
        assert mode(temporary) == 0o600
        temporary.write_text("new")
    assert (mode(path), path.read_text()) == (permissions, "new")
    assert path.stat().st_mtime > 0


def test_a_new_file_gets_the_usual_permissions(tmp_path):
    (tmp_path / "usual").touch()
    with atomic_write(tmp_path / "file") as temporary:
        temporary.write_text("new")
    assert mode(tmp_path / "file") == mode(tmp_path / "usual")


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="only root can choose any owner")
@pytest.mark.parametrize("may_chown", [True, False])
def test_no_other_group_gains_access(tmp_path, monkeypatch, may_chown):
    def refuse(*_):
        raise PermissionError

    path = tmp_path / "file"
    path.touch()
    path.chmod(0o640)
    os.chown(path, 1234, 4321)
    if not may_chown:
        monkeypatch.setattr(os, "chown", refuse)
    with atomic_write(path) as temporary:
        temporary.write_text("new")
    found = path.stat().st_uid, path.stat().st_gid, mode(path)
    assert found == ((1234, 4321, 0o640) if may_chown else (0, os.getegid(), 0o600))

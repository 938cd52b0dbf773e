import base64
import contextlib
import json
import lzma
import os
import shutil
import zipfile

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from deploy import access, disks, image, seed
from deploy.board import files, pi
from deploy.network import Network
from groundstation.cli import main
from onboard.errors import CoveyError
from tests.deploy.boards import software
from tests.deploy.support import PASSPHRASE, ROOT, STOCK, edit, fleet_folder, mtools, stock_image, stock_partition

needs_mtools = pytest.mark.skipif(not shutil.which("mcopy"), reason="needs mtools")


@pytest.fixture
def boot(tmp_path, monkeypatch):
    fleet_folder(tmp_path, 3)
    monkeypatch.chdir(tmp_path)
    software("1").save(tmp_path / "covey-aarch64-3.13.zip")
    return stock_partition(tmp_path / "boot")


def card(*arguments):
    wifi = "--ssid", "field", "--country", "ch", "--passphrase-file", "passphrase"
    main(["deploy", "card", "--id", "2", *wifi, *map(str, arguments)])


def test_a_card_has_its_identity_wifi_uart_and_logins(boot, tmp_path):
    (tmp_path / "mine.pub").write_text((mine := access.key_pair()[1]) + " me@laptop\n")
    card("--boot", boot, "--ssh-key", "mine.pub")
    user, network = (yaml.safe_load((boot / name).read_text()) for name in ("user-data", "network-config"))
    (admin,), wlan = user["users"], network["network"]["wifis"]["wlan0"]
    assert (user["hostname"], user["ssh_pwauth"], admin["lock_passwd"]) == ("covey-2", False, True)
    assert admin["ssh_authorized_keys"] == [*access.logins(tmp_path, []), mine]
    assert (wlan["addresses"], wlan["regulatory-domain"]) == (["10.77.0.3/24"], "CH")
    assert wlan["access-points"]["field"]["networkmanager"]["passthrough"]["wifi.powersave"] == "2"
    assert "serial0" not in (boot / "cmdline.txt").read_text()
    assert (boot / "config.txt").read_bytes().startswith(STOCK["config.txt"])
    assert json.loads(zipfile.ZipFile(boot / "covey.pyz").read("request.json"))["release"]["drone"] == 2
    assert access.pinned(tmp_path, 2)


def test_no_private_key_of_the_operators_and_no_passphrase_is_on_a_card(boot, tmp_path):
    card("--boot", boot)
    contents = json.loads((boot / "covey-secrets.json").read_text())["contents"]
    everything = b"".join([*(path.read_bytes() for path in boot.iterdir()), *map(base64.b64decode, contents.values())])
    operator = json.loads((tmp_path / "operator.key").read_text())["operator_private"]
    login = (tmp_path / "ssh.key").read_text().splitlines()[4]
    mesh = json.loads((tmp_path / "mesh.key").read_text())["mesh"]
    assert [text.encode() in everything for text in (operator, login, PASSPHRASE, mesh)] == [False, False, False, True]


def test_scrubbing_overwrites_where_deleting_would_not(tmp_path):
    for remove, left in (files.scrub, bytes(6)), (os.unlink, b"secret"):
        (path := tmp_path / "file").write_text("secret")
        with path.open("rb") as blocks:
            remove(path)
            assert (blocks.read(), path.exists()) == (left, False)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda boot: (boot / "user-data").unlink(), "has no user-data"),
        (lambda boot: (boot / "user-data").write_text("hostname: mine"), "customised"),
        (lambda boot: (boot / "kernel7.img").touch(), "32-bit"),
        (lambda boot: (boot / "covey-first-boot.txt").touch(), "already booted"),
        (
            lambda boot: edit(boot.parent / "fleet.toml", "10.77.0.3", "127.0.0.1"),
            r"drones\[1\].address: .* simulation",
        ),
        (lambda boot: edit(boot.parent / "fleet.toml", "10.77.0.4", "10.78.0.4"), "outside 10.77.0.0/24"),
        (lambda boot: edit(boot.parent / "fleet.toml", "# behaviour", "behaviour"), "orbit.py is not a file"),
        (lambda boot: (boot.parent / "passphrase").write_text("short"), "8 to 63"),
        (lambda boot: (boot.parent / "passphrase").write_text(PASSPHRASE + " "), "ends with a space"),
        (lambda boot: software("1", ("x86_64", "3.13")).save(boot.parent / "covey-aarch64-3.13.zip"), "--arch aarch64"),
    ],
)
def test_what_would_not_boot_is_refused_with_nothing_written(boot, spoil, words):
    spoil(boot)
    before = {path: path.read_bytes() for path in boot.iterdir()}
    with pytest.raises(SystemExit, match=words):
        card("--boot", boot)
    assert {path: path.read_bytes() for path in boot.iterdir()} == before
    assert not access.pinned(boot.parent, 2)


@needs_mtools
def test_an_image_gets_the_same_files_and_keeps_its_root(boot, tmp_path):
    stock, out = stock_image(tmp_path / "stock.img"), tmp_path / "out.img"
    card("--image", stock, "--out", out)
    card("--boot", boot)
    for name in "user-data", "network-config", "config.txt", "cmdline.txt", "covey.pyz":
        assert mtools("mtype", out, f"::{name}") == (boot / name).read_bytes()
    assert (out.read_bytes().endswith(ROOT), out.stat().st_size) == (True, stock.stat().st_size)
    assert mtools("mtype", stock, "::user-data") == STOCK["user-data"]
    for source, target, words in (stock, out, "makes a new file"), (out, "again.img", "already a drone's"):
        with pytest.raises(SystemExit, match=words):
            card("--image", source, "--out", target)


@needs_mtools
def test_a_download_cut_short_or_a_medium_that_forgets_leaves_no_image(boot, tmp_path, monkeypatch):
    stock = stock_image(tmp_path / "stock.img")
    (tmp_path / "short.img.xz").write_bytes(lzma.compress(stock.read_bytes()[:2_000_000], preset=0)[:-40])
    with pytest.raises(SystemExit, match="download it again"):
        card("--image", "short.img.xz", "--out", "out.img")
    monkeypatch.setattr(os, "posix_fadvise", lambda descriptor, *_: os.pwrite(descriptor, b"!", 9000))
    with pytest.raises(SystemExit, match="not what was written"):
        card("--image", stock, "--out", "out.img")
    assert not (tmp_path / "out.img").exists()


@given(st.binary(min_size=64, max_size=64))
def test_any_partition_table_is_refused_or_in_order(table):
    with contextlib.suppress(CoveyError):
        start, end, size = image.layout(bytes(446) + table[:4] + b"\x0c" + table[5:] + b"\x55\xaa")
        assert 0 < start < end <= min(size, image.MAX_BOOT)


def disk(mount=None, fstype="vfat", **fields):
    part = {"mountpoints": [mount], "fstype": fstype}
    usual = {"type": "disk", "size": 32e9, "card": True, "ro": False}
    return usual | {"mountpoints": [None], "fstype": None, "children": [part]} | fields


@pytest.mark.parametrize(
    ("described", "words"),
    [
        (disk("/"), "system disk"),
        (disk("[SWAP]"), "system disk"),
        (disk(fstype="crypto_LUKS"), "system disk"),
        (disk(card=False), "system disk"),
        (disk(size=2e12), "not a card"),
        (disk(type="part"), "not a whole disk"),
        (disk("/media/me/my card"), "umount '/media/me/my card'"),
        (disk(ro=True), "lock"),
        (disk(size=2e9), "larger card"),
    ],
)
def test_only_an_idle_card_may_be_erased(described, words):
    disks.check(disk(), 3e9)
    with pytest.raises(CoveyError, match=words):
        disks.check(described, 3e9)


@pytest.mark.parametrize(
    ("removable", "transport", "kind", "is_card"),
    [
        (True, "usb", "0", True),
        (False, "mmc", "SD", True),
        (False, "usb", "0", False),
        (False, "mmc", "MMC", False),
        (True, "sata", "0", False),
    ],
)
def test_a_card_is_in_a_usb_reader_or_an_sd_slot(tmp_path, monkeypatch, removable, transport, kind, is_card):
    listed = {"blockdevices": [{"name": "/dev/x", "type": "disk", "rm": removable, "tran": transport}]}
    files.write(tmp_path / "x/device/type", kind + "\n")
    monkeypatch.setattr(disks, "BLOCKS", tmp_path)
    monkeypatch.setattr(files, "run", lambda *_, **__: json.dumps(listed))
    assert disks.describe(tmp_path)["card"] == is_card


@given(st.text(min_size=1, max_size=8).filter(str.isprintable) | st.sampled_from(["no", "1e3", "a: b", "0o7", "~"]))
def test_any_network_name_stays_text(ssid):
    wifi = {"ssid": ssid, "psk": "1" * 64, "country": "NO", "address": "10.0.0.1/24"}
    wlan = yaml.safe_load(seed._yaml(seed._network(wifi)))["network"]["wifis"]["wlan0"]
    assert (wlan["access-points"][ssid]["password"], wlan["regulatory-domain"]) == ("1" * 64, "NO")


def test_the_wifi_key_is_the_standards_own_example(tmp_path):
    (tmp_path / "file").write_bytes(b"\xef\xbb\xbfpassword\r\n  \r\n")
    assert Network.asked("IEEE", "us", tmp_path / "file", 24).psk.startswith("f42c6fc52df0ebef9ebb4b90b38a5f90")


@given(st.lists(st.sampled_from(["console=serial0,115200", "console=ttyAMA0", "console=tty1", "a=1", "rootwait\n"])))
def test_freeing_the_uart_keeps_the_rest_and_can_be_repeated(words):
    line, config = pi.cmdline(" ".join(words), "a=2"), pi.config("\n".join(words))
    assert line.split() == [word.strip() for word in words if word in ("console=tty1", "rootwait\n")] + ["a=2"]
    assert (pi.cmdline(line, "a=2"), pi.config(config)) == (line, config)

"""The page in Chromium."""

import subprocess

import pytest
from PIL import Image, ImageStat

pytestmark = pytest.mark.proof


def chromium(tmp_path, page, *options):
    quiet = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command = ["chromium", "--headless", "--no-sandbox", f"--user-data-dir={tmp_path}/profile"]
    return subprocess.run(
        [*command, *quiet, *options, f"file://{page}"], check=True, capture_output=True, text=True
    ).stdout


def test_it_shows_markup_as_text_in_light_and_dark(felloe, tmp_path):
    felloe.pipeline("""
        steps.t.test.cases = ["</code><img src=x><script>document.title='ran'</script>"]
        steps.t.test.command = "echo {{ case }}; false"
    """)
    felloe.run(status=1)
    page = felloe("report", status=1).stdout.splitlines()[0]
    dom = chromium(tmp_path, page, "--dump-dom")
    assert "<title>project: run 1 failed</title>" in dom
    assert "<code>&lt;/code&gt;&lt;img src=x&gt;&lt;script&gt;" in dom

    def brightness(scheme):
        shot = tmp_path / "shot.png"
        setting = f"--blink-settings=preferredColorScheme={scheme}"
        chromium(tmp_path, page, setting, f"--screenshot={shot}")
        with Image.open(shot) as image:
            return ImageStat.Stat(image.convert("L")).mean[0]

    assert brightness(0) < 64
    assert brightness(1) > 192

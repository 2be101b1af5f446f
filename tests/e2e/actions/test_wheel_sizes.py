"""What the reports say of a built wheel."""

import re
from pathlib import Path

from projects import write_project

from kernels import hip, link


def test_a_wheel_is_reported_by_architecture(felloe, tmp_path):
    write_project(felloe)
    link(felloe.folder / "demo/k.so", hip(tmp_path / "k.o", "gfx90a", "gfx942"))
    felloe.pipeline('steps.w.wheel = { source = ".", repair = false, isolation = false }')
    (wheel,) = Path(felloe.run()["w"]["out"]).glob("*.whl")
    (inspected,) = felloe.json("inspect", wheel)["files"]
    assert felloe.json("report")["jobs"][0]["wheels"] == [
        {
            "name": wheel.name,
            "bytes": wheel.stat().st_size,
            "device_code": {code["arch"]: code["bytes"] for code in inspected["device_code"]},
        }
    ]
    for name in ("html", "markdown"):
        text = felloe("report", "--format", name).stdout
        assert set(re.findall(r"gfx\w+", text)) == {"gfx90a", "gfx942"}

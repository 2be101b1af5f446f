from publishing import wheel
from test_tutorial import follow


def test_the_opening_of_the_guide(felloe):
    for label in ("cu128", "rocm7.2"):
        wheel(felloe.folder / "wheelhouse", f"1.0+{label}", tag="py3-none-linux_x86_64")
    follow(felloe, "how-to/publish.md", until="\n## ")

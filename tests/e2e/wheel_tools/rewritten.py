"""Programs and libraries in every form that the ELF rewriter treats differently."""

from pathlib import Path

from wheelkit import compile_c, run, versioned_library

LINKERS = ["bfd", "gold", "lld"]
FORMS = ["pie", "fixed", "patched", "headerless", "pinned-note", "no-notes", "one-segment"]

# Zero-filled and thread-local data show whether the segments were still mapped right.
LIBRARY = """
static char zeros[100000];
static __thread int local = 40;
int answer(void) {
  for (int i = 0; i < sizeof zeros; ++i) local += zeros[i]++;
  return local;
}
"""
PROGRAM = """
int answer(void);
static char zeros[300000];
static __thread int local = 2;
int main(void) {
  for (int i = 0; i < sizeof zeros; ++i) local += zeros[i]++;
  return answer() + local;
}
"""
# A note of an unknown kind may not move, so there is no room for another segment.
NOTE = r"""
__asm__(".pushsection .note.own, \"a\", %note; .balign 8;"
        ".long 4, 0, 1; .asciz \"own\"; .popsection");
"""


def drop_section_headers(path):
    content = bytearray(path.read_bytes())
    content[40:48] = bytes(8)
    content[60:64] = bytes(4)
    path.write_bytes(content)


def build_forms(folder, linker, forms=FORMS, flags=()):
    """The members of a wheel: programs that exit with 42, each with a library outside the wheel."""
    flags = [*flags, f"-fuse-ld={linker}", "-B/usr/lib/llvm-22/bin"]
    files = {}
    for form in forms:
        own = {
            "no-notes": ["-Wl,--build-id=none,--hash-style=sysv"],
            "one-segment": ["-Wl,-z,noseparate-code,-z,norelro"] * (linker != "gold"),
        }.get(form, [])
        note = NOTE * (form == "pinned-note")
        needed = versioned_library(folder / f"lib{form}.so.1", "V1", LIBRARY + note, *flags, *own)
        own += ["-no-pie"] * (form in ("fixed", "pinned-note"))
        program = compile_c(
            folder / form, PROGRAM + note, needed, *flags, *own, f"-Wl,-rpath,{folder}"
        )
        for path in (needed, program):
            if form == "patched":
                run("patchelf", "--set-rpath", f"{folder}:/{'long' * 99}", path)
            if form == "headerless":
                drop_section_headers(path)
        files[f"demo/{form}"] = program.read_bytes()
    return files


def strip_all(tree: Path):
    """GNU strip must take each file without a warning. It needs section headers."""
    for path in [*tree.glob("demo/*"), *tree.glob("demo.libs/*")]:
        if "headerless" not in path.name:
            assert run("strip", path).stderr == ""


def assert_forms_run(tree, loader=()):
    for stripped in (False, True):
        if stripped:
            strip_all(tree)
        for form in FORMS:
            run(*loader, tree / "demo" / form, status=42)

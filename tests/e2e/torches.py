"""Stand-ins for torch's wheels, with its layout and kinds of symbol. The proofs use the real."""

import sys
import zipfile

from wheelkit import HOST, make_wheel, run, wheel_files, write_zip

TAG = f"manylinux_2_34_{HOST}"

C10 = """
#include <string>
namespace c10 {
int check(RELEASE) { return 40; }
int length(std::string text) { return text.size(); }
}
extern "C" int aoti_torch_old(void) { return 1; }
extern "C" int torch_middle(void) { return 1; }
#if MINOR >= 16
extern "C" int torch_new(void) { return 1; }
#endif
"""

SHIMS = """
AOTI_TORCH_EXPORT int aoti_torch_old(void);
#if TORCH_FEATURE_VERSION >= TORCH_VERSION_2_11_0
// torch_new() comes later.
AOTI_TORCH_EXPORT int
torch_middle(void);
#endif
#if TORCH_FEATURE_VERSION >= TORCH_VERSION_2_16_0
#ifdef USE_CUDA
#endif
AOTI_TORCH_EXPORT int torch_new(void);
#endif
"""

# What a module may call, as a declaration and an expression.
CALLS = {
    "c10": "namespace c10 { int check(long); }\n#define CALL c10::check(0L)",
    "string": "#include <string>\nnamespace c10 { int length(std::string); }\n"
    '#define CALL c10::length("ab")',
    "cuda": "namespace c10::cuda { int devices(); }\n#define CALL c10::cuda::devices()",
    "runtime": 'extern "C" int cudaFree(void*);\n#define CALL cudaFree(0)',
    "own": "namespace at { struct Tensor; }\nint launch(at::Tensor*);\n#define CALL launch(0)",
    **{
        name: f'extern "C" int {name}(void);\n#define CALL {name}()'
        for name in ["aoti_torch_old", "torch_middle", "torch_new"]
    },
}

MODULE = """
#include <Python.h>
static PyObject* answer(PyObject*, PyObject*) { return PyLong_FromLong(CALL); }
static PyMethodDef methods[] = {{"answer", answer, METH_NOARGS, 0}, {}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_core", 0, -1, methods};
PyMODINIT_FUNC PyInit__core() { return PyModule_Create(&definition); }
"""


def cxx(path, source, *flags):
    path.parent.mkdir(parents=True, exist_ok=True)
    options = ["-std=c++17", "-shared", "-fPIC", "-Wl,--no-as-needed", f"-Wl,-soname,{path.name}"]
    run("g++", *options, "-xc++", "-", "-xnone", "-o", path, *flags, input=source)
    return path


def versioned_wheel(folder, name, version, files, metadata=""):
    draft = wheel_files(files, TAG, name, metadata=metadata)
    tree = folder / f"{name}-{version}.tree"
    zipfile.ZipFile(write_zip(folder / "draft.zip", draft)).extractall(tree)
    info = (tree / f"{name}-1.0.dist-info").rename(tree / f"{name}-{version}.dist-info")
    text = (info / "METADATA").read_text()
    (info / "METADATA").write_text(text.replace("\nVersion: 1.0", f"\nVersion: {version}"))
    run(sys.executable, "-m", "wheel", "pack", tree, "-d", folder)
    return folder / f"{name}-{version}-py3-none-{TAG}.whl"


class Torch:
    """torch and, unless it is for the CPU, the CUDA runtime that it requires, in one folder."""

    def __init__(self, folder, minor, cuda=13, cxx11=1):
        self.folder = folder
        self.lib = folder / "lib"
        defines = [f"-DMINOR={minor}", f"-DRELEASE={'long' if minor >= 16 else 'int'}"]
        libraries = [
            cxx(self.lib / "libc10.so", C10, *defines, f"-D_GLIBCXX_USE_CXX11_ABI={cxx11}")
        ]
        self.wheels, metadata = [], ""
        if cuda:
            source = 'extern "C" int cudaFree(void*) { return 0; }'
            runtime = cxx(self.lib / f"libcudart.so.{cuda}", source)
            project = "nvidia_cuda_runtime" + ("" if cuda >= 13 else f"_cu{cuda}")
            files = {f"nvidia/lib/{runtime.name}": runtime.read_bytes()}
            self.wheels.append(versioned_wheel(folder, project, f"{cuda}.0", files))
            metadata = f"Requires-Dist: {project}=={cuda}.0\n"
            source = "namespace c10::cuda { int devices() { return 0; } }"
            rpath = "-Wl,-rpath,$ORIGIN/../../nvidia/lib"
            libraries.append(cxx(self.lib / "libc10_cuda.so", source, runtime, rpath))
        loads = "".join(f"ctypes.CDLL(__path__[0] + '/lib/{one.name}')\n" for one in libraries)
        files = {f"torch/lib/{one.name}": one.read_bytes() for one in libraries} | {
            "torch/__init__.py": f"import ctypes\n__version__ = '2.{minor}.0'\n{loads}",
            "torch/version.py": f"cuda: str = {repr(f'{cuda}.0' if cuda else None)}\nhip = None\n",
            "torch/utils/cpp_extension.py": "supported_arches = ['8.0',\n  '9.0', '9.0a']\n",
            "torch/include/torch/csrc/stable/c/shim.h": SHIMS,
        }
        self.wheel = versioned_wheel(folder, "torch", f"2.{minor}.0", files, metadata)
        self.wheels.append(self.wheel)

    def extension(self, folder, call, *flags, metadata="Requires-Dist: torch\n"):
        """A wheel that was built with this torch, and has no RPATH to it."""
        include = run(sys.executable, "-c", "import sysconfig as s; print(s.get_path('include'))")
        linked = [f"-I{include.stdout.strip()}", *sorted(self.lib.iterdir()), *flags]
        module = cxx(folder / "_core.so", CALLS[call] + MODULE, *linked)
        files = {"demo/__init__.py": "", "demo/_core.so": module.read_bytes()}
        return make_wheel(folder, files, TAG, metadata=metadata)


def environment(folder, *wheels):
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    run("uv", "pip", "install", "--no-cache", "--no-index", "--no-deps", "-p", folder, *wheels)
    return folder

import os

from setuptools import Extension, setup

# Where the pipeline's `kernels` step installed the library.
KERNELS = os.environ["KERNELS_ROOT"]

setup(
    ext_modules=[
        Extension(
            "saxpy._core",
            ["core.c"],
            include_dirs=[f"{KERNELS}/include"],
            library_dirs=[f"{KERNELS}/lib"],
            libraries=["saxpy"],
        )
    ]
)

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <saxpy.h>

static PyObject* raise_for(int error) {
  return PyErr_Format(PyExc_RuntimeError, "%s", saxpy_error_name(error));
}

static PyObject* vendor(PyObject* module, PyObject* unused) {
  return PyUnicode_FromString(saxpy_vendor());
}

static PyObject* device_count(PyObject* module, PyObject* unused) {
  int count = 0;
  const int error = saxpy_device_count(&count);
  return error ? raise_for(error) : PyLong_FromLong(count);
}

static PyObject* run(PyObject* module, PyObject* arguments) {
  float a;
  Py_buffer x;
  Py_buffer y;
  if (!PyArg_ParseTuple(arguments, "fy*w*", &a, &x, &y)) return NULL;
  const int error = saxpy_run(a, x.buf, y.buf, (int)(Py_MIN(x.len, y.len) / sizeof(float)));
  PyBuffer_Release(&x);
  PyBuffer_Release(&y);
  if (error) return raise_for(error);
  Py_RETURN_NONE;
}

static PyMethodDef functions[] = {
    {"vendor", vendor, METH_NOARGS},
    {"device_count", device_count, METH_NOARGS},
    {"run", run, METH_VARARGS},
    {NULL},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_core", NULL, 0, functions};

PyMODINIT_FUNC PyInit__core(void) { return PyModuleDef_Init(&definition); }

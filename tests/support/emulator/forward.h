// Stands in for a C function of CuPy's Cython modules, and passes each call on to Python.
// A ctypes callback could not do it, since it cannot raise, and CuPy must see a failed allocation.
#pragma once

#include <Python.h>

#include <type_traits>

extern "C" {
PyObject* targets;  // a tuple of callables; null once Python is shutting down
}

template <class Value>
PyObject* to_python(Value value) {
  if constexpr (std::is_same_v<Value, PyObject*>) {
    return Py_NewRef(value);
  } else if constexpr (std::is_pointer_v<Value>) {
    return Py_NewRef(Py_None);
  } else if constexpr (std::is_signed_v<Value>) {
    return PyLong_FromLongLong(value);
  } else {
    return PyLong_FromUnsignedLongLong(value);
  }
}

template <int slot, class Result, class... Arguments>
Result forward(Arguments... arguments) {
  PyObject* result = Py_NewRef(Py_None);
  if (targets) {
    PyObject* tuple = PyTuple_New(sizeof...(arguments));
    [[maybe_unused]] Py_ssize_t index = 0;
    (PyTuple_SetItem(tuple, index++, to_python(arguments)), ...);
    Py_SETREF(result, PyObject_Call(PyTuple_GetItem(targets, slot), tuple, nullptr));
    Py_DECREF(tuple);
  }
  if constexpr (std::is_pointer_v<Result>) {
    return result;
  } else {
    // The values at which CuPy's callers look for an exception.
    if (!result) return std::is_same_v<Result, int> ? -1 : 0;
    const Result value = result == Py_None ? 0 : Result(PyLong_AsLongLong(result));
    Py_DECREF(result);
    return value;
  }
}

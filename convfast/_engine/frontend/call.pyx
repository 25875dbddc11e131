"""From a public function to its plan. It is compiled, since Python would add half a microsecond to every call."""

cimport numpy as cnp

from convfast._engine.runtime.cache cimport keep, key_of, recall, remembered
from convfast._engine.runtime.plan cimport Plan

from convfast._engine.frontend.labelled import call_of
from convfast._engine.runtime import threads

cnp.import_array()


def call(request_type, options, x, stencil, out=None, workers=None, bank_keys=None):
    """The result of `request_type(*options)` for any kind of x. The record is made only if its plan is not known."""
    if workers is not None and not (type(workers) is int and workers > 0):
        threads.checked(workers)
    if not cnp.PyArray_CheckExact(x) or not (out is None or cnp.PyArray_CheckExact(out)):
        return call_of(request_type(*options), stencil, out, workers, bank_keys)(x)
    cdef bytes key = key_of(request_type, (x, stencil, out), (), tuple(options))
    cdef Plan plan = recall(key)
    if plan is None:
        plan = request_type(*options).plan(x, stencil, out)
        keep(key, plan, 0)
    return plan.run(x, stencil, out, workers)


def run(translate, cnp.ndarray x not None, stencil, cnp.ndarray out not None, *options):
    """Fill `out`, unless it is empty, by the remembered routine `translate(x, stencil, out, *options)`.

    This is the drop-ins' way in. The translator is a module-level function, and may use only the types and numbers of
    dimensions of the first three. Its routine takes those three.
    """
    routine = remembered(translate, (x, stencil, out), (), options)
    if cnp.PyArray_SIZE(out):
        routine(x, stencil, out)
    return out

"""The native engine: it turns a trace into fused, threaded SIMD code.

It knows the trace's operations and never a layer. In order: `lowering` turns nodes into `operations` on
`views` of memory; `schedule` cuts those into phases and fuses them; `program` turns them into calls of
`routines`, which `jit` compiles; `runtime` runs the calls on threads. `trainer` and `predictor` are the ways
in, and `tuning` has the numbers that were chosen by measuring.
"""

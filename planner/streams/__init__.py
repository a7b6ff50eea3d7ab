"""Planning a query over streams.

A field is *timed* if the watermark of a stream puts a rising lower bound on its future values.
`monotonicity` says which expressions keep that, and `timing` which fields have it. An operator
can let go of what it holds only by a timed field, so `arranging` refuses a plan that lacks one.
"""

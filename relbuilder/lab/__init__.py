"""A local web page for teaching: an editor, the plan and its rows, the optimizer, and exercises.

`server` and `guard` speak HTTP, `views` and `tables` run in a worker process, and the folder `page`
is what the browser gets.
"""

from relbuilder.lab.server import Lab, listen

__all__ = ["Lab", "listen"]

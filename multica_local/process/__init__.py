"""The one way to start a process, to prove that it is ours, and to end it.

The proof is a mark that descendants inherit. A subreaper would catch orphans too, but could not say which run they came
from, and would forget them in a crash.

Outside Linux the mark is a variable, which macOS does not show for Apple's own programs or for one that sets its title.
So the sessions and descendants of the processes that we started count too. A process with none of those ties is missed,
and so is one that resets its mark.
"""

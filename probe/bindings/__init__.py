"""HTCondor's Python bindings, kept in a child process that the probe can kill.

The bindings hold the GIL while they wait, so neither a signal nor a thread can time them out, and a malformed
HTCondor configuration exits the interpreter. Only plain records, from `records` and `ads`, come back.
"""

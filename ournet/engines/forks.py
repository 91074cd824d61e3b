"""A forked child has only the thread that forked, so whatever another had half done stays half done."""

import os
from threading import RLock

# Held while the native engine is imported, and while LLVM works. A fork waits for it.
compiler_lock = RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=compiler_lock.acquire,
        after_in_parent=compiler_lock.release,
        after_in_child=compiler_lock.release,
    )

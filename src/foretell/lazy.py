"""Heavy libraries are imported when first needed, inside `with importing:`.

Threads that enter scikit-learn or SciPy at once, by different modules, can each be handed the other's half-made module.
"""

import threading

importing = threading.RLock()

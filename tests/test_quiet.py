import warnings

import pytest

from foretell.lazy import no_warnings


@pytest.mark.filterwarnings("error")
def test_calls_that_overlap_hide_warnings_only_until_the_last_ends():
    first, second, a_library = no_warnings(), no_warnings(), warnings.catch_warnings()
    for block in (first, second, a_library):
        block.__enter__()
    first.__exit__(None, None, None)
    warnings.warn("hidden", stacklevel=1)
    for block in (second, a_library):
        block.__exit__(None, None, None)
    with pytest.raises(UserWarning, match="shown"):
        warnings.warn("shown", stacklevel=1)

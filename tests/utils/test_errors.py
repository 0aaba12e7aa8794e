import pickle

import pytest

from napari_sna._utils import memory
from napari_sna._utils.errors import Option, OptionValueError, add_context, format_template


def format_as_flag(value):
    return f"--{value.name}" if isinstance(value, Option) else value


def test_add_context_preserves_options():
    error = add_context("a.png: ", OptionValueError(t"pass {Option('alpha', True)}"))
    assert str(error) == "a.png: pass alpha=True"
    assert format_template(error.template, format_as_flag) == "a.png: pass --alpha"


def test_option_error_survives_pickling():
    error = pickle.loads(pickle.dumps(OptionValueError(t"pass {Option('alpha', True)}")))
    assert str(error) == "pass alpha=True"
    assert format_template(error.template, format_as_flag) == "pass --alpha"


@pytest.mark.parametrize("remedy", ["reduce beta", t"reduce {Option('beta')}"])
def test_memory_error_includes_remedy(remedy):
    with pytest.raises(MemoryError, match=r"^merging needs about .* available: reduce beta$"):
        memory.check_available_memory(2**60, "merging", remedy)

"""Keras, imported quietly, and its global precision, borrowed and given back."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import wraps
from typing import Any


@contextmanager
def loading_quietly() -> Iterator[None]:
    """TensorFlow prints its first notices before it reads its log level. Level 0 lets them through."""
    with ExitStack() as restore:
        if os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") != "0":
            with suppress(OSError), open(os.devnull, "w") as nowhere:  # a windowed program has no stderr
                stderr = os.dup(2)
                restore.callback(os.close, stderr)
                restore.callback(os.dup2, stderr, 2)
                os.dup2(nowhere.fileno(), 2)
        yield


with loading_quietly():
    import keras
    from keras.src.backend.common.masking import get_keras_mask as get_keras_mask
    from keras.src.models import Functional  # the class of `keras.Model(inputs, outputs)`

serializable = keras.saving.register_keras_serializable("keras_ref")


@contextmanager
def precision(dtype: Any) -> Iterator[None]:
    """Keras casts data, losses and learning rates to one global dtype. Set it for a while."""
    with ExitStack() as restore:
        restore.callback(keras.config.set_floatx, keras.config.floatx())
        restore.callback(keras.config.set_dtype_policy, keras.config.dtype_policy())
        keras.config.set_floatx(str(dtype))
        keras.config.set_dtype_policy(str(dtype))
        if str(dtype) == "float64" and keras.config.x64_mode() == "off":
            # This stays on, since the weights need it. It changes nothing that does not ask for 64 bits.
            keras.config.set_x64_mode("explicit_x64")
        if str(dtype) == "float64" and keras.config.backend() == "jax":
            import jax

            restore.enter_context(jax.enable_x64(True))  # without it, JAX's argmax fails on float64
        yield


def _in_own_precision(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def wrapped(model: Any, *args: Any, **kwargs: Any) -> Any:
        with precision(model.dtype):
            return method(model, *args, **kwargs)

    return wrapped


def _with_own_precision(base: Any) -> Any:
    """A kind of model whose dtype is not Keras's global one, to which a plain model would round its data."""

    def from_config(cls: Any, config: dict[str, Any], custom_objects: Any = None) -> Any:
        with precision(keras.dtype_policies.get(config["dtype"]).name):
            return base.from_config.__func__(cls, config, custom_objects)

    methods = {name: _in_own_precision(getattr(base, name)) for name in _READING_PRECISION}
    methods["get_config"] = lambda model: {**base.get_config(model), "dtype": model.dtype}
    name = f"OwnPrecision{base.__name__}"
    return serializable(type(name, (base,), {**methods, "from_config": classmethod(from_config)}))


_READING_PRECISION = (
    "__call__", "compile_from_config", "fit", "evaluate", "predict",
    "train_on_batch", "test_on_batch", "predict_on_batch",
)  # fmt: skip
OWN_PRECISION = {base: _with_own_precision(base) for base in (keras.Sequential, Functional)}
MODELS = (*OWN_PRECISION, *OWN_PRECISION.values())  # any other subclass may compute anything

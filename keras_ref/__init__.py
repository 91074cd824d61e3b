"""An ournet network as the identical Keras model, and back."""

from keras_ref.backend import keras, precision
from keras_ref.export import to_keras
from keras_ref.importing import from_keras
from keras_ref.parts import Unsupported

__all__ = ["Unsupported", "from_keras", "keras", "precision", "to_keras"]

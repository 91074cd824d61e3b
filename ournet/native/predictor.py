from ournet.engines import Untraceable


def NativePredictor(*args):
    raise Untraceable("the native engine is not written yet")

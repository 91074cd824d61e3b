from ournet.engines import Untraceable


def NativeEngine(*args):
    raise Untraceable("the native engine is not written yet")

"""Tells skl2onnx how to convert the estimators. It is imported once both packages are."""

from __future__ import annotations

from typing import Any

import numpy as np
from onnx import checker, helper
from skl2onnx import update_registered_converter
from skl2onnx.common import data_types as types
from skl2onnx.common.utils_classifier import get_label_classes

from ournet.saving.onnx.export import OPSET, forward_pass
from ournet.saving.onnx.writer import Writer
from ournet.sklearn.estimators import MLPClassifier, MLPRegressor


def set_types(operator: Any) -> None:
    estimator, x, (*label, last) = operator.raw_operator, operator.inputs[0], operator.outputs
    rows, width = x.get_first_dimension(), estimator.n_outputs_
    if label:
        is_text = _classes(operator.scope_inst, estimator).dtype == object
        labels = types.StringTensorType if is_text else types.Int64TensorType
        label[0].set_type(labels([rows, width] if _is_multilabel(estimator) else [rows]))
    last.set_type(_numbers(x)([rows, max(width, 2) if label else width]))


def convert(scope: Any, operator: Any, container: Any) -> None:
    """As skl2onnx does for scikit-learn's, it computes in the input's type, whatever the weights' is."""
    if len(operator.inputs) != 1:
        raise ValueError("the estimator takes one array: join the columns first, with a ColumnTransformer")
    estimator, (x,) = operator.raw_operator, operator.inputs
    net, prefix = estimator.network_, scope.get_unique_operator_name("ournet") + "_"
    dtype = np.dtype("float64" if _numbers(x) is types.DoubleTensorType else "float32")
    source = x.full_name
    if not isinstance(x.type, _numbers(x)):
        source = prefix + "input"
        container.add_node("Cast", x.full_name, source, to=helper.np_dtype_to_tensor_dtype(dtype))
    onnx = forward_pass(net.model.changed(dtype=dtype), net.variables, source, container.target_opset, prefix)
    results = [onnx.nodes[-1].output[0]]
    if isinstance(estimator, MLPClassifier):
        results = _classified(onnx, estimator, _classes(scope, estimator), results[0], dtype)
    _hand_over(onnx, container)
    for result, output in zip(results, operator.outputs, strict=True):
        container.add_node("Identity", result, output.full_name)


def _classified(onnx: Writer, estimator: Any, classes: Any, output: str, dtype: np.dtype[Any]) -> list[str]:
    """What `predict` and `predict_proba` give."""
    if _is_multilabel(estimator):
        return [onnx.cast(onnx.add("Greater", output, dtype.type(0.5)), np.int64), output]
    if estimator.n_outputs_ == 1:
        output = onnx.add("Concat", onnx.add("Sub", dtype.type(1), output), output, axis=1)
    classes = np.resize(classes, max(estimator.n_outputs_, 2))  # a lone class fills both places
    return [onnx.add("Gather", classes, onnx.add("ArgMax", output, axis=1, keepdims=0)), output]


def _hand_over(onnx: Writer, container: Any) -> None:
    context = checker.C.CheckerContext()
    context.ir_version, context.opset_imports = checker.DEFAULT_CONTEXT.ir_version, {"": onnx.opset}
    for constant in onnx.constants:
        content = [*constant.string_data] or constant  # of a tensor, skl2onnx would copy only numbers
        container.add_initializer(constant.name, constant.data_type, list(constant.dims), content)
    for node in onnx.nodes:
        try:
            checker.check_node(node, context)
        except checker.ValidationError as error:
            raise ValueError(
                f"these layers need a higher target_opset than {onnx.opset}; {OPSET} suits all"
            ) from error
        attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        container.add_node(node.op_type, [*node.input], [*node.output], name=node.name, **attributes)


def _numbers(variable: Any) -> Any:
    return (
        types.DoubleTensorType if isinstance(variable.type, types.DoubleTensorType) else types.FloatTensorType
    )


def _classes(scope: Any, estimator: Any) -> Any:
    """ONNX's labels are whole numbers or text."""
    classes = np.asarray(get_label_classes(scope, estimator))
    return classes.astype(object if isinstance(classes[0], str) else np.int64)


def _is_multilabel(estimator: Any) -> bool:
    return estimator.n_outputs_ > 1 and estimator.out_activation_ == "logistic"


OPTIONS = {"zipmap": [True, False, "columns"], "output_class_labels": [False, True], "nocl": [True, False]}
update_registered_converter(MLPClassifier, "OurnetMLPClassifier", set_types, convert, options=OPTIONS)
update_registered_converter(MLPRegressor, "OurnetMLPRegressor", set_types, convert)

"""Assembles ONNX graphs, and opens them in ONNX Runtime."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from store.support.arrays import Array

FUSED = "com.microsoft"  # the domain of ONNX Runtime's own operators


class GraphBuilder:
    """Values are referred to by the names that these methods return."""

    def __init__(self) -> None:
        import onnx  # only needed the first time that a model is used

        self._onnx = onnx
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._inputs: list[Any] = []

    def input(self, name: str, dtype: type) -> str:
        kind = self._onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self._inputs.append(self._onnx.helper.make_tensor_value_info(name, kind, None))
        return name

    def constant(self, value: Array) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(
            self._onnx.numpy_helper.from_array(np.asarray(value, order="C"), name)
        )
        return name

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        return self.node_with_outputs(
            [f"value{len(self._nodes)}"], operator, *inputs, **attributes
        )[0]

    def node_with_outputs(
        self, outputs: list[str], operator: str, *inputs: str, **attributes: Any
    ) -> list[str]:
        self._nodes.append(self._onnx.helper.make_node(operator, inputs, outputs, **attributes))
        return outputs

    def serialise(self, outputs: Sequence[str]) -> bytes:
        helper = self._onnx.helper
        results = [
            helper.make_tensor_value_info(name, self._onnx.TensorProto.FLOAT, None)
            for name in outputs
        ]
        graph = helper.make_graph(self._nodes, "model", self._inputs, results, self._constants)
        operators = [helper.make_opsetid("", 17), helper.make_opsetid(FUSED, 1)]
        return bytes(
            helper.make_model(graph, opset_imports=operators, ir_version=9).SerializeToString()
        )


def open_session(graph: Path | bytes, threads: int) -> Any:
    import onnxruntime

    # For a program that imported the runtime before `store` could switch its telemetry off.
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    # The graphs are fused already, so optimising them would only slow the start.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])

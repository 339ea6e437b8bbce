"""mesh-lsp-server, driven as an editor drives it."""

import json
import re
import subprocess

URI = "file:///example.mlir"
TEXT = """\
mesh.cluster @m(shape = 2x3)
func.func @f(%x: tensor<6xf32>) {
  %y = mesh.all_reduce %x on @m mesh_axes = [AXIS] : tensor<6xf32> -> tensor<6xf32>
  return
}
"""


def converse(text, *requests):
    """Opens `text`, sends each (method, params), and returns diagnostics and the answers."""
    document = {"uri": URI, "languageId": "mlir", "version": 1, "text": text}
    messages = [
        {"id": "start", "method": "initialize", "params": {"capabilities": {}}},
        {"method": "textDocument/didOpen", "params": {"textDocument": document}},
        *({"id": i, "method": m, "params": p} for i, (m, p) in enumerate(requests)),
        {"id": "stop", "method": "shutdown"},
        {"method": "exit"},
    ]
    bodies = [json.dumps({"jsonrpc": "2.0", **message}) for message in messages]
    stream = "".join(f"Content-Length: {len(body)}\r\n\r\n{body}" for body in bodies)
    output = subprocess.run(
        ["mesh-lsp-server"], input=stream.encode(), capture_output=True, check=True, timeout=60
    ).stdout
    replies = [json.loads(body) for body in re.split(rb"Content-Length: \d+\r\n\r\n", output)[1:]]
    (published,) = (reply["params"] for reply in replies if "method" in reply)
    answers = [reply["result"] for reply in replies if isinstance(reply.get("id"), int)]
    return published["diagnostics"], answers


def at(line, character):
    return {"textDocument": {"uri": URI}, "position": {"line": line, "character": character}}


def test_a_verifier_error_is_shown_on_its_line():
    (diagnostic,), _ = converse(TEXT.replace("AXIS", "2"))
    assert "mesh axis index 2 is out of bounds" in diagnostic["message"]
    assert diagnostic["range"]["start"]["line"] == 2


def test_a_mesh_leads_to_its_cluster():
    request = ("textDocument/definition", at(2, 30))
    diagnostics, ([definition],) = converse(TEXT.replace("AXIS", "1"), request)
    assert diagnostics == []
    assert definition["range"]["start"]["line"] == 0


def test_op_names_complete():
    _, (completion,) = converse("mesh.\n", ("textDocument/completion", at(0, 5)))
    assert {"all_gather", "permute"} <= {item["label"] for item in completion["items"]}

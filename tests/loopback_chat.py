"""A chat model on loopback, in OpenAI's format. Given a tool, it calls it about any order."""

import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

USAGE = {"prompt_tokens": 20, "completion_tokens": 5, "total_tokens": 25}
ON_ITS_WAY, WELCOME = "Order 1042 is on its way.", "You are welcome."


def reply_to(request):
    last = request["messages"][-1]
    order = re.search(r"\d+", json.dumps(last["content"]))
    if order and last["role"] == "user" and request.get("tools"):
        name, arguments = request["tools"][0]["function"]["name"], {"order_id": order[0]}
        call = {"name": name, "arguments": json.dumps(arguments)}
        return {"content": None, "tool_calls": [{"id": "c1", "type": "function", "function": call}]}
    return {"content": ON_ITS_WAY if order else WELCOME}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        message = {"role": "assistant"} | reply_to(request)
        common = {"id": "chat-1", "created": 1, "model": request["model"]}
        if request.get("stream"):
            words = re.findall(r"\S+ ?", message["content"])
            deltas = [{"role": "assistant"}, *({"content": word} for word in words)]
            chunks = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
            chunks += [{"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}]
            chunks += [{"choices": [], "usage": USAGE}]
            events = [json.dumps(common | {"object": "chat.completion.chunk"} | c) for c in chunks]
            kind, body = "text/event-stream", "".join(f"data: {e}\n\n" for e in [*events, "[DONE]"])
        else:
            reason = "tool_calls" if "tool_calls" in message else "stop"
            choice = {"index": 0, "message": message, "finish_reason": reason}
            whole = {"object": "chat.completion", "choices": [choice], "usage": USAGE}
            kind, body = "application/json", json.dumps(common | whole)
        self.send_response(200)
        self.send_header("content-type", kind)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@contextmanager
def loopback_chat():
    """Yields the base URL."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1"
        server.shutdown()

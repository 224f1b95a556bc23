"""An OpenAI-compatible server on loopback, whose answers a test lists."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def answer(status, body, length=None, **headers):
    def send(handler):
        handler.send_response(status)
        for name, value in {"Content-Length": length or len(body.encode()), **headers}.items():
            handler.send_header(name.replace("_", "-"), str(value))
        handler.end_headers()
        handler.wfile.write(body.encode())

    return send


def says(text, finish_reason="stop"):
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": finish_reason}
    return answer(200, json.dumps({"choices": [choice]}))


def proposes(code):
    return says(f"Here it is.\n```cpp\n{code}\n```\nIt should be faster.")


def stalls(handler):
    """Until the client hangs up."""
    handler.rfile.read()


class ScriptedServer(ThreadingHTTPServer):
    def __init__(self, *script):
        super().__init__(("127.0.0.1", 0), Handler)
        self.script, self.requests = list(script), []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01]).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def prompts(self):
        return [[each["content"] for each in request["messages"]] for request in self.requests]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(
            body | {"path": self.path, "authorization": self.headers["Authorization"]}
        )
        self.server.script.pop(0)(self)

    def log_message(self, *_):
        pass

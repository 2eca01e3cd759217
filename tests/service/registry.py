"""A small schema registry on loopback, with the routes that a reader uses."""

import io
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import fastavro


class Registry:
    def __init__(self):
        self.routes = {}
        self.calls = []
        self.outage = None  # a status and body that every call gets
        registry = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                path = self.path.partition("?")[0]
                registry.calls.append((path, self.headers["Authorization"]))
                status, body = registry.respond(path)
                self.send_response(status)
                self.end_headers()
                self.wfile.write(body.encode())

            def do_POST(self):
                self.rfile.read(int(self.headers["Content-Length"]))
                self.do_GET()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def respond(self, path):
        if self.outage:
            return self.outage
        if path in self.routes:
            return 200, json.dumps(self.routes[path])
        return 404, json.dumps({"error_code": 40403, "message": "Schema not found"})

    def add(self, schema_id, schema, **more):
        self.routes[f"/schemas/ids/{schema_id}"] = {"schema": json.dumps(schema), **more}


def record_of(name="Event", **fields):
    fields = [{"name": field, "type": kind} for field, kind in fields.items()]
    return {"type": "record", "name": name, "fields": fields}


def encode(schema, value):
    output = io.BytesIO()
    fastavro.schemaless_writer(output, schema, value)
    return output.getvalue()


def framed(schema_id, schema, value):
    return b"\0" + schema_id.to_bytes(4) + encode(schema, value)

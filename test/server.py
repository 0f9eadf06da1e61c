"""A folder served over HTTP on this machine, by ranges, as a COG is read."""

import subprocess
import sys
from contextlib import contextmanager

import rasterio

# In a process of its own, since GDAL may hold Python's lock while it waits for an answer.
SERVER = """
import http.server, os, re
class Handler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_): pass
    def do_GET(self):
        name = self.translate_path(self.path)
        span = re.findall("[0-9]+", self.headers.get("Range", ""))
        if not (span and os.path.isfile(name)):
            return self.send_error(404)
        with open(name, "rb") as file:
            file.seek(first := int(span[0]))
            part = file.read(int(span[1]) + 1 - first)
        with open("sent", "a") as log:
            print(len(part), file=log)
        self.send_response(206)
        last, size = first + len(part) - 1, os.path.getsize(name)
        self.send_header("Content-Range", f"bytes {first}-{last}/{size}")
        self.send_header("Content-Length", len(part))
        self.end_headers()
        self.wfile.write(part)
server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
"""


@contextmanager
def serving(folder):
    """Yield the address of a `folder`, whose file `sent` gets the size of each answer."""
    command = [sys.executable, "-c", SERVER]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as server:
        try:
            with rasterio.Env(GDAL_HTTP_PROXY="", no_proxy="127.0.0.1"):
                yield f"http://127.0.0.1:{int(server.stdout.readline())}"
        finally:
            server.kill()

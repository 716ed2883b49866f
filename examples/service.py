"""A small web service that routes tasks, takes feedback, and goes on where it was after a restart.

    python examples/service.py small large
    curl localhost:8000/choose -d '{"topic": "code"}'
    curl localhost:8000/feedback -d '{"id": "<the choice's id>", "reward": 1, "cost": 0.003}'

It saves every few seconds, and when it is stopped. A crash loses what came after the last save. To start from your own table,
give `--state` the router.npz that `referral-envs route` wrote.
"""

import argparse
import contextlib
import json
import signal
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from referral_envs import Router

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("experts", nargs="*", help="their names; a later start adds any new ones")
parser.add_argument("--state", type=Path, default=Path("router.npz"))
parser.add_argument("--port", type=int, default=8000)
arguments = parser.parse_args()

if not (arguments.experts or arguments.state.exists()):
    parser.error("name the experts, or give a saved router as --state")
router = Router.load(arguments.state) if arguments.state.exists() else Router(arguments.experts)
for expert in arguments.experts:
    router.add(expert)
CALLS = {"/choose": lambda **task: router.choose(**task)._asdict(), "/feedback": router.feedback}


class Handler(BaseHTTPRequestHandler):
    timeout = 10

    def do_POST(self):
        if self.path not in CALLS:
            return self.send_error(404)
        try:
            given = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
            status, answer = 200, CALLS[self.path](**given)
        except (ValueError, TypeError) as error:  # the router is as it was
            status, answer = 400, {"error": str(error)}
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())


server = ThreadingHTTPServer(("127.0.0.1", arguments.port), Handler)
server.daemon_threads = False  # so that closing waits for the requests under way
signal.signal(signal.SIGTERM, signal.default_int_handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
with contextlib.suppress(KeyboardInterrupt):
    print(f"Listening on port {server.server_port}", flush=True)
    while True:
        time.sleep(5)
        router.save(arguments.state)
server.shutdown()
server.server_close()
router.save(arguments.state)

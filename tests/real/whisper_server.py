"""whisper-tiny behind /v1/audio/transcriptions, on loopback. It prints its address when ready.

It runs in an environment of its own, which has torch and transformers.
"""

import email
import io
import json
import wave
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy
from transformers import pipeline  # pyright: ignore[reportMissingImports]

whisper = pipeline("automatic-speech-recognition", "openai/whisper-tiny")


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        if self.path != "/v1/audio/transcriptions":
            return self.send_error(404)
        head = f"Content-Type: {self.headers['Content-Type']}\r\n\r\n".encode()
        form = email.message_from_bytes(head + self.rfile.read(int(self.headers["Content-Length"])))
        file = next(part for part in form.walk() if part.get_filename())
        with wave.open(io.BytesIO(file.get_payload(decode=True))) as wav:
            samples = numpy.frombuffer(wav.readframes(wav.getnframes()), "<i2") / numpy.float32(
                2**15
            )
            heard = whisper({"raw": samples, "sampling_rate": wav.getframerate()})
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        return self.wfile.write(json.dumps({"text": heard["text"]}).encode())


server = HTTPServer(("127.0.0.1", 0), Handler)
print(f"http://127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()

"""A loopback server that gives each connection a thread."""

import socket
import threading
from contextlib import suppress


class Listener:
    def __init__(self, host, port, serve, tls=None):
        self.socket, self.connections = socket.create_server((host, port)), []
        threading.Thread(target=self._accept, args=(serve, tls), daemon=True).start()

    def _accept(self, serve, tls):
        def run(connection):
            with suppress(OSError):
                self.connections.append(connection := tls.wrap_socket(connection, server_side=True) if tls else connection)
                serve(connection)

        with suppress(OSError):
            while True:
                threading.Thread(target=run, args=(self.socket.accept()[0],), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        for one in (self.socket, *self.connections):
            with suppress(OSError):
                one.shutdown(socket.SHUT_RDWR)
        self.socket.close()


def respond(connection, body, status=200):
    connection.sendall(f"HTTP/1.1 {status} -\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())


def is_listening(port, host="127.0.0.1"):
    with socket.socket() as probe:
        return probe.connect_ex((host, port)) == 0

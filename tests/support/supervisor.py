"""A client of port 9345, and the tunnel's messages. Written from the protocol, so it shares no code with podstage."""

import base64
import hashlib
import http.client
import socket
import ssl
from collections import namedtuple

from support.openssl import files
from support.system import run

PORT = 9345
DATA, CONNECT, ERROR, PAUSE, RESUME = 1, 2, 3, 6, 7
Message = namedtuple("Message", "channel kind payload", defaults=[b""])


def tls(stem=None, server_side=False):
    """It shows that certificate, and checks none."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if server_side else ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    if stem:
        context.load_cert_chain(*files(stem))
    return context


def dial(certificate=None, host="127.0.0.1"):
    return tls(certificate).wrap_socket(socket.create_connection((host, PORT), timeout=60))


def read_head(connection):
    head = b""
    while not head.endswith(b"\r\n\r\n") and (byte := connection.recv(1)):
        head += byte
    return head.decode()


def credential(token):
    is_bootstrap = len(token) == 23 and token[6] == "."
    return "Bearer " + token if is_bootstrap else "Basic " + base64.b64encode(f"node:{token}".encode()).decode()


def ask(path, token=None, certificate=None, body=None, headers=(), host="127.0.0.1"):
    """The status and the text. With a body it is a POST."""
    connection = http.client.HTTPSConnection(host, PORT, context=tls(certificate), timeout=60)
    try:
        all_headers = dict(headers) | ({"Authorization": credential(token)} if token else {})
        connection.request("GET" if body is None else "POST", path, body, all_headers)
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


def signing_request(key):
    return run("openssl", "req", "-new", "-key", key, "-subj", "/", "-outform", "DER", text=False).stdout


def node_headers(name, password="a-node-password"):
    return {"rke2-Node-Name": name, "rke2-Node-Password": password, "rke2-Node-IP": "10.0.0.9"}


def connect_through(target, certificate):
    """As the API server does. Returns the status and the connection."""
    connection = dial(certificate)
    connection.sendall(f"CONNECT {target} HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n".encode())
    return int(read_head(connection).split()[1]), connection


def varint(number):
    rest, coded = number << 1, b""
    while rest >= 0x80:
        rest, coded = rest >> 7, coded + bytes([rest & 0x7F | 0x80])
    return coded + bytes([rest])


def take_varint(coded):
    length = next(index for index, byte in enumerate(coded) if byte < 0x80) + 1
    return sum((byte & 0x7F) << 7 * index for index, byte in enumerate(coded[:length])) >> 1, coded[length:]


class Tunnel:
    """One end of the WebSocket. A node's frames have a mask, which may be all zeros."""

    def __init__(self, connection, mask=b""):
        self.connection, self.stream, self.mask = connection, connection.makefile("rb"), mask

    @classmethod
    def of_node(cls, connection):
        key = "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nSec-WebSocket-Version: 13"
        upgrade = "Host: server\r\nConnection: Upgrade\r\nUpgrade: websocket"
        connection.sendall(f"GET /v1-rke2/connect HTTP/1.1\r\n{upgrade}\r\n{key}\r\n\r\n".encode())
        assert " 101 " in (head := read_head(connection)), head
        return cls(connection, mask=bytes(4))

    @classmethod
    def of_server(cls, connection, head):
        key = head.partition("Sec-WebSocket-Key: ")[2].split()[0] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        proof = base64.b64encode(hashlib.sha1(key.encode()).digest()).decode()
        upgrade = f"Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Accept: {proof}"
        connection.sendall(f"HTTP/1.1 101 Switching Protocols\r\n{upgrade}\r\n\r\n".encode())
        return cls(connection)

    def send_frame(self, opcode, payload=b""):
        size = len(payload)
        short, long = (size, b"") if size < 126 else (126, size.to_bytes(2)) if size < 2**16 else (127, size.to_bytes(8))
        self.connection.sendall(bytes([0x80 | opcode, short | 0x80 * bool(self.mask)]) + long + self.mask + payload)

    def send(self, channel, kind, payload=b""):
        fields = (1, channel, kind, *([15000] if kind in (DATA, CONNECT) else []))
        self.send_frame(2, b"".join(map(varint, fields)) + payload)

    def receive(self):
        """The next message; nothing at the end."""
        while len(start := self.stream.read(2)) == 2:
            size = start[1] & 0x7F
            size = size if size < 126 else int.from_bytes(self.stream.read(2 if size == 126 else 8))
            mask = self.stream.read(4) if start[1] & 0x80 else bytes(4)
            rest = bytes(byte ^ mask[index % 4] for index, byte in enumerate(self.stream.read(size)))
            if start[0] & 0xF == 9:
                self.send_frame(10)
            elif start[0] & 0xF == 2:
                channel, rest = take_varint(take_varint(rest)[1])
                kind, rest = take_varint(rest)
                return Message(channel, kind, take_varint(rest)[1] if kind in (DATA, CONNECT) else rest)
        return None

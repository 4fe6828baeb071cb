"""Messages between the parent and a child process."""

import os
import pickle
import socket
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

_LEAST_APART_BYTES = 2**16
_MOST_DESCRIPTORS = 8


class Channel:
    """Large arrays go from memory to memory. Inside a pickle each would be copied five times."""

    def __init__(self, end: socket.socket) -> None:
        end.setblocking(True)  # whatever default timeout the user's code has set
        self._socket = end
        self._connection = Connection(os.dup(end.fileno()))

    def close(self) -> None:
        self._connection.close()
        self._socket.close()

    def poll(self, seconds: float = 0) -> bool:
        return self._connection.poll(seconds)

    def send(self, message: object) -> None:
        apart: list[memoryview] = []

        def stays_inside(buffer: pickle.PickleBuffer) -> bool:
            content = buffer.raw()
            if content.nbytes >= _LEAST_APART_BYTES:
                apart.append(content)
            return content.nbytes < _LEAST_APART_BYTES

        pickled = pickle.dumps(message, 5, buffer_callback=stays_inside)
        self._connection.send((pickled, [content.nbytes for content in apart]))
        for content in apart:
            self._socket.sendall(content)

    def receive(self) -> Any:
        pickled, sizes = self._connection.recv()
        apart = [np.empty(size, np.uint8).data for size in sizes]
        for rest in apart:
            while rest:
                if not (count := self._socket.recv_into(rest, 0, socket.MSG_WAITALL)):
                    raise EOFError
                rest = rest[count:]
        return pickle.loads(pickled, buffers=apart)

    def send_descriptors(self, descriptors: list[int]) -> None:
        socket.send_fds(self._socket, [b"."], descriptors)

    def receive_descriptors(self) -> list[int]:
        return socket.recv_fds(self._socket, 1, _MOST_DESCRIPTORS)[1]

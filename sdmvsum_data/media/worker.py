"""A decoder process: runs one generator at a time for `Decoders`, and sends back what it yields."""

import sys
from contextlib import suppress
from multiprocessing.connection import Connection

from sdmvsum_data.errors import VideoError
from sdmvsum_data.media import heartbeat


def serve(connection: Connection) -> None:
    heartbeat.listeners.append(lambda: connection.send((False, None)))
    while True:
        function, request, threads = connection.recv()
        failure = None
        try:
            for value in function(request, threads):
                connection.send((False, value))
        except ConnectionError:
            raise
        except Exception as error:
            failure = str(error) if isinstance(error, VideoError) else f"decoding failed: {error!r}"
        connection.send((True, failure))


if __name__ == "__main__":
    with suppress(EOFError, ConnectionError, KeyboardInterrupt):
        serve(Connection(int(sys.argv[1])))

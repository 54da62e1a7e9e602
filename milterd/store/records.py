from msgspec import Struct


class Arrival(Struct):
    sha256: str

"""Small files in each format, written from the specifications."""

import struct
import zipfile
from io import BytesIO

import compressed_rtf

PNG = b"\x89PNG\r\n\x1a\n" + bytes(40)


def zipped(members, method=zipfile.ZIP_DEFLATED):
    file = BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


def with_first_member_encrypted(archive):
    marked = bytearray(archive)
    marked[6] |= 1
    marked[archive.index(b"PK\x01\x02") + 8] |= 1
    return bytes(marked)


def package(parts):
    return zipped({"[Content_Types].xml": "<Types/>", **parts})


def word_part(*runs):
    return f'<w:document xmlns:w="w"><w:p><w:r>{"".join(runs)}</w:r></w:p></w:document>'


def docx(text):
    return package({"word/document.xml": word_part(f"<w:t>{text}</w:t>")})


SCAN = "q 600 0 0 800 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G /F /AHx ID 80> EI Q "


def writing(text):
    return f"BT /F1 12 Tf 50 700 Td ({text}) Tj ET "


def pdf(*pages, page_entries="", trailer=""):
    font = "<</Font<</F1<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    kids = " ".join(f"{3 + 2 * index} 0 R" for index in range(len(pages)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>"]
    for content in pages:
        objects.append(
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Resources{font}"
            f"/Contents {len(objects) + 2} 0 R{page_entries}>>"
        )
        objects.append(f"<</Length {len(content)}>>\nstream\n{content}\nendstream")
    body = "".join(f"{number} 0 obj\n{each}\nendobj\n" for number, each in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R{trailer}>>\n%%EOF\n".encode()


def compound(tree):
    """A compound file from nested dicts of streams, each under 4,096 bytes."""
    end, free = 0xFFFFFFFE, 0xFFFFFFFF
    entries, small, small_table = [], bytearray(), []

    def chain(table, length):
        start = len(table)
        table += [*range(start + 1, start + length), end][:length]
        return start if length else end

    def add(name, content, kind):
        entry = {"name": name, "kind": kind, "next": free, "child": free, "start": end, "size": 0}
        entries.append(entry)
        index = len(entries) - 1
        if isinstance(content, dict):
            for inner, value in content.items():
                child = add(inner, value, 1 if isinstance(value, dict) else 2)
                entries[child]["next"], entry["child"] = entry["child"], child
        else:
            entry.update(start=chain(small_table, -(-len(content) // 64)), size=len(content))
            small.extend(content + bytes(-len(content) % 64))
        return index

    def packed(entry):
        name = entry["name"].encode("utf-16-le")
        links = (free, entry["next"], entry["child"])
        place = (entry["start"], entry["size"])
        return struct.pack("<64sHBB3I36xIQ", name, len(name) + 2, entry["kind"], 1, *links, *place)

    table, sectors = [0xFFFFFFFD], bytearray()

    def store(data):
        sectors.extend(data + bytes(-len(data) % 512))
        return chain(table, -(-len(data) // 512))

    def numbers(values):
        values = values + [free] * (-len(values) % 128)
        return struct.pack(f"<{len(values)}I", *values)

    add("Root Entry", tree, 5)
    entries[0].update(start=store(bytes(small)), size=len(small))
    small_table_start = store(numbers(small_table))
    directory_start = store(b"".join(map(packed, entries)))
    header = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + struct.pack("<16x5H10x", 0x3E, 3, 0xFFFE, 9, 6)
    header += struct.pack("<5I", 1, directory_start, 0, 4096, small_table_start)
    header += struct.pack("<4I", -(-len(small_table) // 128), end, 0, 0)
    return header.ljust(512, b"\xff") + numbers(table) + bytes(sectors)


def storage(properties, header=8):
    """Outlook properties by tag, each a str, bytes, an int or an embedded message."""
    streams, fixed = {}, bytes(header)
    for tag, value in properties.items():
        if isinstance(value, int):
            fixed += struct.pack("<HH4xQ", 0x40 if value >> 32 else 3, tag, value)
        elif isinstance(value, str):
            streams[f"__substg1.0_{tag:04X}001F"] = value.encode("utf-16-le")
        else:
            streams[f"__substg1.0_{tag:04X}{'000D' if isinstance(value, dict) else '0102'}"] = value
    return {"__properties_version1.0": fixed, **streams}


def item(properties, recipients=(), attachments=(), header=24):
    tree = storage(properties, header)
    for kind, parts in (("recip", recipients), ("attach", attachments)):
        tree |= {f"__{kind}_version1.0_#{n:08X}": storage(part) for n, part in enumerate(parts)}
    return tree


def msg(properties, recipients=(), attachments=()):
    return compound(item(properties, recipients, attachments, header=32))


def winmail(rtf, attachments):
    def attribute(level, name, data):
        checksum = struct.pack("<H", sum(data) & 0xFFFF)
        return struct.pack("<BHHI", level, name, 6, len(data)) + data + checksum

    def one_property(tag, data):
        return struct.pack("<IHHII", 1, 0x102, tag, 1, len(data)) + data + bytes(-len(data) % 4)

    file = b"\x78\x9f\x3e\x22\0\0"
    file += attribute(1, 0x9003, one_property(0x1009, compressed_rtf.compress(rtf)))
    for name, data in attachments.items():
        file += attribute(2, 0x9002, bytes(14)) + attribute(2, 0x8010, name.encode() + b"\0")
        file += attribute(2, 0x9005, one_property(0x3701, data))
    return file

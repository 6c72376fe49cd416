"""Small PDF files, written by hand."""

FONT = (
    "<< /Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >> >> >>"
)
# No password gives these hashes, the empty one included.
ENCRYPTION = (
    f"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <{'ab' * 32}> /U <{'cd' * 32}> >> /ID [<00> <00>]"
)


def pdf_bytes(pages, encrypted=False):
    """Each page has one line of text. One with an empty text has only a drawing, as a scan would."""
    kids = " ".join(f"{3 + 2 * index} 0 R" for index in range(len(pages)))
    objects = ["<< /Type /Catalog /Pages 2 0 R >>", f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>"]
    for text in pages:
        drawing = f"BT /F 12 Tf 72 700 Td ({text}) Tj ET" if text else "72 72 100 100 re f"
        frame = f"/Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Resources {FONT}"
        objects.append(f"<< {frame} /Contents {len(objects) + 2} 0 R >>")
        objects.append(f"<< /Length {len(drawing)} >>\nstream\n{drawing}\nendstream")
    body, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    trailer = f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R {ENCRYPTION if encrypted else ''} >>\n"
    return f"{body}{table}{trailer}startxref\n{len(body)}\n%%EOF\n".encode("cp1252")

"""Outlook's three containers (.msg, PST, winmail.dat) to items, and items to MIME."""

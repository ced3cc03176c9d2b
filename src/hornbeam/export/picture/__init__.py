"""Trees and charts as SVG, and from that as PNG and PDF."""

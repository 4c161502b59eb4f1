//! Takes text, JSON lines, OTLP and syslog into Stripelog's topics.

# The releases of Mesa that `detect` chooses among, each with the oldest Linux that it runs on.
# The first is the default. A bundle has no sources.lock, so a test compares the two.
- { version: 25.2.6, kernel: "5.15" }
- { version: 25.0.7, kernel: "4.20" }

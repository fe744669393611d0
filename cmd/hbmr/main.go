// Command hbmr counts, copies, exports and loads HBase tables.
package main

import "github.com/hbmr/hbmr/internal/cli"

func main() { cli.Main(cli.Run) }

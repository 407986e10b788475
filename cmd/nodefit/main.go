// Nodefit probes a Kubernetes node and publishes what it is fit for.
package main

import "nodefit.io/nodefit/cmd/nodefit/app"

func main() { app.Main() }

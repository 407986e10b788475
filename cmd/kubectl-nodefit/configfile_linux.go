package main

import (
	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/preview"
	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/preview/configfile"
)

func loadConfigFile(path string) (preview.File, error) { return configfile.Load(path) }

//go:build !linux

package main

import (
	"errors"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/preview"
)

func loadConfigFile(string) (preview.File, error) {
	return nil, errors.New("--config reads the file with the agent's own code, which builds only for Linux; " +
		"run the plugin's Linux build, for example in a container or under WSL")
}

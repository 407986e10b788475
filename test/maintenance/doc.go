// Package maintenance tests waves, repairs and acceptance as their users run them: the real plugin, controller
// and agents, on a real API server and Job controller. The test stands in for the kubelets.
package maintenance

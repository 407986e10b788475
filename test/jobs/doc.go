// Package jobs tests the scripts of the Jobs that the chart ships, each as it stands in its manifest.
package jobs

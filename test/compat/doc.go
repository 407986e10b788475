// Package compat guards what later releases promise to keep: stored formats,
// exported Go names, public names, and a quiet upgrade and rollback.
//
// The files in testdata/first-release were made by the first release's own
// programs, as generate_test.go shows. Nodes in the field hold files like them,
// so they are never edited to make a test pass.
package compat

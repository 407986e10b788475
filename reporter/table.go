package reporter

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

// anyVersion lets the API server answer a list from its cache at once. With "0" it would do so
// too, but would ignore the list's limit.
const anyVersion = "1"

// A tableRow is an object's name, and one more of its columns.
type tableRow struct{ name, cell string }

// listTable asks for a list in the form that "kubectl get" prints, no older than version. A row
// is some 200 bytes, where even the metadata of a Node is many kilobytes.
func listTable(ctx context.Context, request *rest.Request, version, column string) ([]tableRow, error) {
	result := request.SetHeader("Accept", "application/json;as=Table;g=meta.k8s.io;v=v1").
		Param("includeObject", string(metav1.IncludeNone)).
		Param("resourceVersion", version).Param("resourceVersionMatch", string(metav1.ResourceVersionMatchNotOlderThan)).
		Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	body, _ := result.Raw() // its error is the one above
	return parseTable(body, column)
}

func parseTable(body []byte, column string) ([]tableRow, error) {
	var table struct {
		ColumnDefinitions []metav1.TableColumnDefinition
		Rows              []struct{ Cells []json.RawMessage }
	}
	if err := json.Unmarshal(body, &table); err != nil {
		return nil, err
	}
	find := func(name string) int {
		return slices.IndexFunc(table.ColumnDefinitions, func(c metav1.TableColumnDefinition) bool { return c.Name == name })
	}
	nameAt, cellAt := find("Name"), find(column)
	rows := make([]tableRow, len(table.Rows))
	for i, row := range table.Rows {
		if min(nameAt, cellAt) < 0 || max(nameAt, cellAt) >= len(row.Cells) {
			return nil, fmt.Errorf("the API server's table lacks the column Name or %s", column)
		}
		if err := errors.Join(json.Unmarshal(row.Cells[nameAt], &rows[i].name), json.Unmarshal(row.Cells[cellAt], &rows[i].cell)); err != nil {
			return nil, err
		}
	}
	if len(table.ColumnDefinitions) == 0 {
		return nil, errors.New("the API server did not answer with a table")
	}
	return rows, nil
}

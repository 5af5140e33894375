package main

import (
	"github.com/spf13/cobra"

	"waypost/internal/config"
)

//go:generate sh -c "go run . schema > ../../docs/waypost.schema.json"

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "schema",
		Short:   "Print the JSON Schema of the config, for editors",
		Example: "  waypost schema > waypost.schema.json",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			schema, err := config.Schema(types)
			if err == nil {
				_, err = command.OutOrStdout().Write(schema)
			}
			return err
		},
	}
}

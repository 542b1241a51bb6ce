package cli

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/internal/app/config"
	"github.com/toolgate/toolgate/proto/restjson"
	"github.com/toolgate/toolgate/tools"
)

const variableAnnotation = "variable"

// fromEnvironment gives each flag that is now in the set a TOOLGATE_* variable.
func fromEnvironment(flags *pflag.FlagSet) {
	flags.VisitAll(func(flag *pflag.Flag) {
		name := "TOOLGATE_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		flag.Usage += " [$" + name + "]"
		flag.Annotations = map[string][]string{variableAnnotation: {name}}
	})
}

// readEnvironment fills the flags that the command line left out.
func readEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		for _, name := range flag.Annotations[variableAnnotation] {
			if value := os.Getenv(name); value != "" && !flag.Changed && flag.Value.Set(value) != nil {
				err = fmt.Errorf("%s is not a valid %s", name, flag.Value.Type())
			}
		}
	})
	return err
}

func reasonFlag(cmd *cobra.Command, reason *string) {
	cmd.Flags().StringVar(reason, "reason", "", "why, for the ledger")
}

// filterFlag adds a flag that can't be empty: a shell variable that is not set must not select everything.
func filterFlag(cmd *cobra.Command, value *string, name, usage string) {
	cmd.Flags().Func(name, usage, func(text string) error {
		switch {
		case text == "":
			return errors.New("it is empty")
		case *value != "":
			return errors.New("it may be given once")
		}
		*value = text
		return nil
	})
}

// enumFlag adds a flag that takes an enum's value as REST spells it.
func enumFlag[E interface {
	~int32
	protoreflect.Enum
}](cmd *cobra.Command, value *E, name, usage string) {
	words := restjson.Words((*value).Descriptor())
	choices := strings.Join(words[1:], ", ")
	cmd.Flags().Func(name, usage+": "+choices, func(text string) error {
		n := slices.Index(words, strings.ToLower(text))
		if n < 1 {
			return fmt.Errorf("it must be one of %s", choices)
		}
		*value = E(n)
		return nil
	})
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(words[1:], cobra.ShellCompDirectiveNoFileComp))
}

// timeFlag adds a flag that takes a time, a local date, or how long ago.
func timeFlag(cmd *cobra.Command, value **timestamppb.Timestamp, name, usage string) {
	cmd.Flags().Func(name, usage+": a `time` such as 90m or 7d (ago), 2026-01-31 or 2026-01-31T09:00:00Z",
		func(text string) error {
			t, err := parseTime(text, -1)
			*value = timestamppb.New(t)
			return err
		})
}

// parseTime takes a length of time to be before now if direction is -1, and after it if that is 1.
func parseTime(text string, direction time.Duration) (time.Time, error) {
	var span tools.Duration
	switch err := span.UnmarshalText([]byte(text)); {
	case err == nil:
		return time.Now().Add(direction * time.Duration(span)), nil
	case errors.Is(err, tools.ErrMinutesOrMonths):
		return time.Time{}, err
	}
	if t, err := config.ParseTime(text, time.Local); err == nil {
		return t, nil
	}
	return time.Time{}, errors.New("it must be like 90m, 7d, 2026-01-31 or 2026-01-31T09:00:00Z")
}

package custom

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
)

const (
	searchPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	// maxOutput is how much is kept of each of a command's two streams.
	maxOutput = 16 << 10
)

// Exec passes when a command exits 0.
type Exec struct {
	// Command is the program and its arguments. No shell sees them.
	Command []string `yaml:"command,omitempty,flow"`
	// Shell, in place of Command, is a script for /bin/sh.
	Shell string `yaml:"shell,omitempty"`
	// Env adds to the command's environment. It inherits none of the agent's.
	Env map[string]string `yaml:"env,omitempty"`
	// HostRoot runs the command with the host's root folder as its own.
	HostRoot bool `yaml:"hostRoot,omitempty"`
	// Codes is "npd", the default, or "nagios".
	Codes string `yaml:"codes,omitempty"`
	// Output is "text", the default, or "json".
	Output string `yaml:"output,omitempty"`
}

// Validate checks the settings.
func (e *Exec) Validate() error {
	switch {
	case (len(e.Command) == 0) == (e.Shell == ""):
		return errors.New("needs either command or shell")
	case e.Shell == "" && e.Command[0] == "":
		return probes.Invalid("command", "must start with a program")
	case !slices.Contains([]string{"", "npd", "nagios"}, e.Codes):
		return probes.Invalid("codes", "%q is not npd or nagios", e.Codes)
	case !slices.Contains([]string{"", "text", "json"}, e.Output):
		return probes.Invalid("output", "%q is not text or json", e.Output)
	}
	for name := range e.Env {
		if name == "" || strings.Contains(name, "=") {
			return probes.Invalid("env", "a variable's name cannot be empty or hold \"=\"")
		}
	}
	return nil
}

func (e *Exec) reasons() []probes.Reason {
	if e.Codes == "nagios" {
		return []probes.Reason{*commandFailed, *commandWarning}
	}
	return []probes.Reason{*commandFailed}
}

func (e *Exec) build(env probes.Env, reasons []*probes.Reason) probes.Probe {
	c := &execCheck{Exec: *e, agent: env, problems: map[int]*probes.Reason{1: reasons[0]}}
	if e.Codes == "nagios" {
		c.problems = map[int]*probes.Reason{1: reasons[1], 2: reasons[0]}
	}
	if e.Shell != "" {
		c.Command = []string{"/bin/sh", "-c", e.Shell}
	}
	c.subject = path.Base(c.Command[0])
	return c
}

type execCheck struct {
	Exec
	agent probes.Env
	child host.Child
	// subject is the program's name without its arguments, which may hold a secret.
	subject string
	// problems gives the reason for each exit code that reports a problem. Any
	// other code but 0 makes the probe unknown.
	problems map[int]*probes.Reason
}

func (c *execCheck) Check(ctx context.Context, _ probes.Request) (probes.Result, error) {
	cmd, err := c.command()
	if err != nil {
		return probes.Result{}, fmt.Errorf("%s was not run: %w", c.subject, err)
	}
	out, err := c.child.Run(ctx, cmd)
	if err != nil {
		return probes.Result{}, fmt.Errorf("%s: %w", c.subject, err)
	}
	return c.judge(out)
}

func (c *execCheck) command() (host.Command, error) {
	h := c.agent.Host
	switch {
	case !c.agent.AllowExec:
		return host.Command{}, errors.New("exec checks need the flag --allow-exec")
	case c.HostRoot && h.Replayed():
		return host.Command{}, errors.New("hostRoot needs a live host")
	}
	cmd := host.Command{Args: c.Command, MaxStdout: maxOutput, MaxStderr: maxOutput}
	env := map[string]string{"PATH": searchPath, "HOST_ROOT": h.Root(), "NODE_NAME": os.Getenv("NODE_NAME")}
	stat := os.Stat
	if c.HostRoot {
		stat, cmd.Dir, env["HOST_ROOT"] = h.Stat, "/", "/"
		if h.Root() != "/" {
			cmd.Chroot = h.Root()
		}
	}
	maps.Copy(env, c.Env)
	for name, value := range env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	var err error
	cmd.Path, err = lookPath(c.Command[0], env["PATH"], stat)
	return cmd, err
}

// lookPath finds a program as the command will see it. exec.LookPath knows only
// the agent's own PATH and root.
func lookPath(program, dirs string, stat func(string) (os.FileInfo, error)) (string, error) {
	if strings.Contains(program, "/") {
		return program, nil
	}
	for dir := range strings.SplitSeq(dirs, ":") {
		name := path.Join("/", dir, program)
		if info, err := stat(name); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return name, nil
		}
	}
	return "", errors.New("it is not in the PATH")
}

func (c *execCheck) judge(out host.Exit) (result probes.Result, err error) {
	text := strings.TrimSpace(string(out.Stdout))
	if c.Codes == "nagios" {
		// Drop the detail and performance data. They change with every run, and each
		// change of a message is a write to the Node.
		text, _, _ = strings.Cut(text, "\n")
		text, _, _ = strings.Cut(text, "|")
		text = strings.TrimSpace(text)
	}
	reason, problem := c.problems[out.Code]
	if c.Output == "json" {
		if result, err = parseReport(out.Stdout, c.subject); err != nil {
			err = fmt.Errorf("%s: %w", c.subject, err)
		} else {
			text = ""
		}
	}
	switch {
	case problem && !explainsExitCode(result.Findings, reason.Severity):
		result.Add(reason.On(c.subject, "%s", cmp.Or(text, out.Status)))
	case !problem && out.Code != 0:
		// The command broke, so a feature that it did not print may still be there.
		result.Features = nil
		err = fmt.Errorf("%s: %s", c.subject, out.Status)
		if detail := cmp.Or(text, strings.TrimSpace(string(out.Stderr))); detail != "" {
			err = fmt.Errorf("%w: %.400s", err, detail)
		}
	}
	return result, err
}

// explainsExitCode reports whether a command's own findings account for its exit code.
func explainsExitCode(findings []probes.Finding, severity probes.Severity) bool {
	return slices.ContainsFunc(findings, func(f probes.Finding) bool {
		return f.Reason.Severity == severity || f.Reason.Severity == probes.Fail
	})
}

"""Line mode: a prompt, and a transcript that scrolls like any other program's output."""

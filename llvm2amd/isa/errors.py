"""What the encoder, the decoder and the assembly parser raise."""


class EncodingError(Exception):
    """An instruction has an operand or a modifier that its encoding cannot hold."""


class DecodingError(Exception):
    """The bytes are not an instruction of this instruction set."""


class AssemblyError(Exception):
    """The text is not an instruction of this instruction set."""
